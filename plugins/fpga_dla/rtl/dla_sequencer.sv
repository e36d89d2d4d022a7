// The configuration engine: fetches a job's instructions and starts each on its engine, in order.
module dla_sequencer import dla_pkg::*; (
    input logic clk, rst,
    input logic job_waiting,
    input memory_address_t job_program, job_data,
    output logic job_starts, job_ends, busy,
    output memory_address_t program_base, data_base,
    output logic fetch,
    output memory_address_t fetch_address,
    input logic word_arrives,
    input bus_word_t word,
    // An engine's fields are steady from its start until it has finished.
    output logic start_load, start_compute,
    output load_t load,
    output compute_t compute,
    output layer_t load_layer, compute_layer,
    output logic [31:0] compute_index,
    input logic load_finished, compute_finished
);
  logic [INSTRUCTION_WORDS*$bits(bus_word_t)-1:0] instruction;
  logic [$clog2(INSTRUCTION_WORDS+1)-1:0] words_fetched;
  logic [31:0] index;
  header_t header;
  logic loading, computing, ending, issues;

  assign header = instruction[0+:$bits(header_t)];
  assign issues = int'(words_fetched) == INSTRUCTION_WORDS &&
                  !(loading && (!header.is_compute || header.wait_)) &&
                  !(computing && (header.is_compute || header.wait_));
  assign job_starts = job_waiting && !busy;
  assign job_ends = ending && !loading && !computing;

  always_ff @(posedge clk) begin
    {fetch, start_load, start_compute} <= '0;
    if (load_finished) loading <= 0;
    if (compute_finished) computing <= 0;
    if (job_ends) {busy, ending} <= '0;
    if (job_starts) begin
      {busy, fetch} <= '1;
      {program_base, fetch_address, data_base} <= {job_program, job_program, job_data};
      index <= 0;
    end
    if (word_arrives) begin
      instruction <= $bits(instruction)'({word, instruction} >> $bits(bus_word_t));
      words_fetched <= words_fetched + 1'b1;
    end
    if (issues) begin
      words_fetched <= 0;
      index <= index + 1;
      fetch_address <= fetch_address + memory_address_t'(INSTRUCTION_WORDS);
      {ending, fetch} <= {header.last, !header.last};
      if (header.is_compute) begin
        {computing, start_compute} <= '1;
        compute <= instruction[$bits(header_t)+:$bits(compute_t)];
        compute_layer <= layer_t'(header.layer);
        compute_index <= index;
      end else begin
        {loading, start_load} <= '1;
        load <= instruction[$bits(header_t)+:$bits(load_t)];
        load_layer <= layer_t'(header.layer);
      end
    end
    if (rst) {busy, ending, loading, computing, fetch, start_load, start_compute, words_fetched} <= '0;
  end
endmodule
