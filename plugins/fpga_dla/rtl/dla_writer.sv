// Writes the crossbar's words to the stream buffer, or through a queue to memory, and says when the last has landed.
module dla_writer import dla_pkg::*; (
    input logic clk, rst, start,
    input compute_t op,
    input memory_address_t data_base,
    input tag_t tag,
    input word_t word,
    output logic buffer_write,
    output buffer_address_t buffer_address,
    // The queue has room only for what is already in the pipeline.
    output logic hold,
    output logic finished,
    output logic awvalid, wvalid,
    input logic awready, wready, bvalid,
    output memory_address_t memory_address,
    output word_t memory_word
);
  localparam int OFFSET_BITS = $bits(op.output_);

  logic [OFFSET_BITS-1:0] offset;
  logic [$clog2(WRITE_QUEUE_WORDS):0] stored;
  logic push, pop, has_head, address_sent, word_sent, draining;
  // Queued or sent, and not yet acknowledged.
  logic [15:0] unanswered;

  dla_walk #(.BITS(OFFSET_BITS)) walk (
      .clk, .start, .advance(tag != NONE), .tag, .base(op.output_), .block_stride(op.output_block_stride),
      .image_stride(op.output_image_stride), .row_stride(op.output_row_stride),
      .column_stride(op.output_column_stride), .address(offset));

  assign buffer_write = tag != NONE && !op.to_memory;
  assign buffer_address = buffer_address_t'(offset);
  assign push = tag != NONE && op.to_memory;

  dla_fifo #(.BITS($bits(memory_address_t) + $bits(word_t)), .DEPTH(WRITE_QUEUE_WORDS)) queue (
      .clk, .rst, .push, .tail({data_base + memory_address_t'(offset), word}), .pop, .has_head,
      .head({memory_address, memory_word}), .stored);

  assign awvalid = has_head && !address_sent;
  assign wvalid = has_head && !word_sent;
  assign pop = has_head && (address_sent || awready) && (word_sent || wready);
  assign finished = draining && unanswered == 0;

  always_ff @(posedge clk) begin
    address_sent <= has_head && !pop && (address_sent || awready);
    word_sent <= has_head && !pop && (word_sent || wready);
    hold <= int'(stored) >= WRITE_QUEUE_WORDS / 4;
    if (push != bvalid) unanswered <= push ? unanswered + 1'b1 : unanswered - 1'b1;
    draining <= tag == LAST || (draining && !finished);
    if (rst) {address_sent, word_sent, unanswered, draining} <= '0;
  end
endmodule
