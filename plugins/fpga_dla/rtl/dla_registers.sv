// The AXI4-Lite registers, the job queue and the interrupt. Every write is of all 32 bits.
module dla_registers import dla_pkg::*; (
    input logic clk, rst,
    input logic awvalid, wvalid, bready, arvalid, rready,
    // In registers.
    input logic [5:0] write_index, read_index,
    input logic [31:0] wdata,
    output logic write_ready, bvalid, arready, rvalid,
    output logic [31:0] rdata,
    output logic irq,
    output logic job_waiting,
    output memory_address_t job_program, job_data,
    input logic job_starts, job_ends, busy, overflow, bus_error,
    input logic [31:0] compute_index,
    output layer_t selected_layer,
    output logic clear_layer,
    // Cycles, words read and words written.
    input logic [31:0] job_counts[3], layer_counts[3]
);
  memory_address_t next_program, next_data;
  logic [$clog2(JOB_QUEUE_DEPTH):0] stored;
  logic [31:0] jobs_done, overflow_instruction;
  logic submits, accepts, done, overflowed, bus_failed, refused;
  status_t status, cleared;

  assign submits = write_ready && write_index == REGISTER_JOB_SUBMIT;
  assign accepts = submits && wdata == ARCHITECTURE_HASH && !status.queue_full;
  assign cleared = write_ready && write_index == REGISTER_STATUS ? status_t'(wdata) : '0;
  assign clear_layer = write_ready && write_index == REGISTER_LAYER_CLEAR;
  assign status = '{
      busy: busy || job_waiting || stored != 0, queue_full: int'(stored) + int'(job_waiting) >= JOB_QUEUE_DEPTH,
      done: done, overflow: overflowed, bus_error: bus_failed, refused: refused};
  assign irq = done || refused;
  assign arready = !rvalid;

  dla_fifo #(.BITS(2 * $bits(memory_address_t)), .DEPTH(JOB_QUEUE_DEPTH)) jobs (
      .clk, .rst, .push(accepts), .tail({next_program, next_data}), .pop(job_starts), .has_head(job_waiting),
      .head({job_program, job_data}), .stored);

  always_ff @(posedge clk) begin
    write_ready <= awvalid && wvalid && !write_ready && !bvalid;
    bvalid <= write_ready || (bvalid && !bready);
    if (write_ready && write_index == REGISTER_JOB_PROGRAM) next_program <= wdata[31:WORD_SHIFT];
    if (write_ready && write_index == REGISTER_JOB_DATA) next_data <= wdata[31:WORD_SHIFT];
    if (write_ready && write_index == REGISTER_LAYER_SELECT) selected_layer <= layer_t'(wdata);

    done <= job_ends || (done && !cleared.done);
    overflowed <= overflow || (overflowed && !cleared.overflow);
    bus_failed <= bus_error || (bus_failed && !cleared.bus_error);
    refused <= (submits && !accepts) || (refused && !cleared.refused);
    if (overflow && !overflowed) overflow_instruction <= compute_index;
    if (job_ends) jobs_done <= jobs_done + 1;

    rvalid <= rvalid ? !rready : arvalid;
    if (arready) begin
      case (read_index)
        REGISTER_ARCHITECTURE: rdata <= ARCHITECTURE_HASH;
        REGISTER_STATUS: rdata <= 32'(status);
        REGISTER_JOB_PROGRAM: rdata <= {next_program, WORD_SHIFT'(0)};
        REGISTER_JOB_DATA: rdata <= {next_data, WORD_SHIFT'(0)};
        REGISTER_JOBS_DONE: rdata <= jobs_done;
        REGISTER_JOB_CYCLES: rdata <= job_counts[0];
        REGISTER_JOB_WORDS_READ: rdata <= job_counts[1];
        REGISTER_JOB_WORDS_WRITTEN: rdata <= job_counts[2];
        REGISTER_OVERFLOW_INSTRUCTION: rdata <= overflow_instruction;
        REGISTER_LAYER_SELECT: rdata <= 32'(selected_layer);
        REGISTER_LAYER_CYCLES: rdata <= layer_counts[0];
        REGISTER_LAYER_WORDS_READ: rdata <= layer_counts[1];
        REGISTER_LAYER_WORDS_WRITTEN: rdata <= layer_counts[2];
        default: rdata <= '0;
      endcase
    end

    if (rst) begin
      {write_ready, bvalid, rvalid, done, overflowed, bus_failed, refused} <= '0;
      {next_program, next_data, selected_layer, jobs_done, overflow_instruction} <= '0;
    end
  end
endmodule
