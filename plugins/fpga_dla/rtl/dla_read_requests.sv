// The AXI read address channel: instruction fetches, with ID 1, go ahead of a load's rows, with ID 0.
module dla_read_requests import dla_pkg::*; (
    input logic clk, rst,
    input logic fetch,
    input memory_address_t fetch_address,
    input logic start,
    input load_t op,
    input memory_address_t program_base, data_base,
    // One of the load's words has come.
    input logic answered,
    output logic arvalid, arid,
    input logic arready,
    output memory_address_t address,
    output logic [7:0] arlen
);
  localparam int OFFSET_BITS = $bits(op.source);
  localparam int COUNT_BITS = $bits(op.words) + $clog2(WORD_UNITS) + (IS_PACKED ? 1 : 0);
  typedef logic [COUNT_BITS-1:0] count_t;

  // By shifts, so that it takes no DSP block.
  function automatic count_t times(count_t count, int factor);
    times = '0;
    for (int b = 0; b <= $clog2(WORD_UNITS); b++) if (factor[b]) times += count << b;
  endfunction

  count_t row_words;
  logic running, row_taken, fetch_valid, load_valid, free, sends_fetch, sends_load;
  tag_t tag;
  logic [OFFSET_BITS-1:0] offset;
  memory_address_t fetch_burst, load_burst;
  logic [$clog2(BURST_WORDS):0] fetch_words, load_words;
  // Bounded, so that a fetch never waits behind much.
  logic [7:0] in_flight;

  dla_loops rows (.clk, .start, .advance(row_taken), .counts({16'd1, 16'd1, op.planes, op.rows}), .tag);
  dla_walk #(.BITS(OFFSET_BITS)) walk (
      .clk, .start, .advance(row_taken), .tag, .base(op.source), .block_stride('0), .image_stride('0),
      .row_stride(op.source_plane_stride), .column_stride(op.source_row_stride), .address(offset));

  if (IS_PACKED) begin : packed_words
    count_t rounded_up;
    always_ff @(posedge clk) rounded_up <= times(count_t'(op.words), units_of(op.target)) + count_t'(BUS_UNITS - 1);
    assign row_words = (rounded_up + (count_t'(offset) & count_t'(BUS_UNITS - 1))) >> $clog2(BUS_UNITS);
  end else begin : whole_words
    assign row_words = op.words;
  end

  dla_bursts #(.COUNT_BITS(COUNT_BITS)) load_bursts (
      .clk, .rst, .run_valid(running), .run_taken(row_taken),
      .run_address((op.from_data ? data_base : program_base) + memory_address_t'(32'(offset) >> $clog2(BUS_UNITS))),
      .run_words(row_words), .valid(load_valid), .taken(sends_load), .address(load_burst), .words(load_words));
  // A fetch is asked for only once the one before has been answered, so it is always taken.
  logic unused_fetch_taken;
  dla_bursts #(.COUNT_BITS(8)) fetch_bursts (
      .clk, .rst, .run_valid(fetch), .run_taken(unused_fetch_taken), .run_address(fetch_address),
      .run_words(8'(INSTRUCTION_WORDS)), .valid(fetch_valid), .taken(sends_fetch), .address(fetch_burst),
      .words(fetch_words));

  assign free = !arvalid || arready;
  assign sends_fetch = free && fetch_valid;
  assign sends_load = free && !fetch_valid && load_valid && in_flight < 8'(READS_IN_FLIGHT);

  always_ff @(posedge clk) begin
    running <= start || (running && !(row_taken && tag == LAST));
    if (free) begin
      arvalid <= sends_fetch || sends_load;
      arid <= fetch_valid;
      address <= fetch_valid ? fetch_burst : load_burst;
      arlen <= (fetch_valid ? 8'(fetch_words) : 8'(load_words)) - 1'b1;
    end
    in_flight <= in_flight + (sends_load ? 8'(load_words) : '0) - 8'(answered);
    if (rst) {running, arvalid, in_flight} <= '0;
  end
endmodule
