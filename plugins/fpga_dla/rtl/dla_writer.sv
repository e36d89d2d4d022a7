// Writes the crossbar's words to the stream buffer, or through a queue to memory, and says when the last has landed.
module dla_writer import dla_pkg::*; (
    input logic clk, rst, start,
    input compute_t op,
    input memory_address_t data_base,
    input tag_t tag,
    input stored_word_t word,
    output logic buffer_write,
    output buffer_address_t buffer_address,
    // The queue has room only for what is already in the pipeline.
    output logic hold,
    output logic finished,
    output logic awvalid, wvalid,
    input logic awready, wready, bvalid,
    output memory_address_t memory_address,
    output bus_word_t memory_word,
    output logic [BUS_BYTES-1:0] strobes
);
  localparam int OFFSET_BITS = $bits(op.output_);

  logic [OFFSET_BITS-1:0] offset;
  logic [$clog2(WRITE_QUEUE_WORDS):0] stored;
  unit_address_t address, head_address;
  stored_word_t head;
  logic push, pop, has_head, continues, head_continues, is_empty, valid, sent, address_sent, word_sent, draining;
  // Sent, and not yet acknowledged.
  logic [15:0] unanswered;

  dla_walk #(.BITS(OFFSET_BITS)) walk (
      .clk, .start, .advance(tag != NONE), .tag, .base(op.output_), .block_stride(op.output_block_stride),
      .image_stride(op.output_image_stride), .row_stride(op.output_row_stride),
      .column_stride(op.output_column_stride), .address(offset));

  assign buffer_write = tag != NONE && !op.to_memory;
  assign buffer_address = buffer_address_t'(offset);
  assign push = tag != NONE && op.to_memory;
  assign address = (unit_address_t'(data_base) << $clog2(BUS_UNITS)) + unit_address_t'(offset);

  dla_fifo #(.BITS(1 + $bits(address) + $bits(word)), .DEPTH(WRITE_QUEUE_WORDS)) queue (
      .clk, .rst, .push, .tail({continues, address, word}), .pop, .has_head,
      .head({head_continues, head_address, head}), .stored);

  if (IS_PACKED) begin : packed_words
    logic [OFFSET_BITS-1:0] latest_end;
    logic queue_is_empty, packer_is_empty;

    always_ff @(posedge clk) if (push) latest_end <= offset + OFFSET_BITS'(FEATURE_UNITS);
    assign continues = offset == latest_end;
    assign queue_is_empty = stored == 0 && !has_head;
    assign is_empty = queue_is_empty && packer_is_empty;
    dla_packer packer (
        .clk, .rst, .has_word(has_head), .continues(head_continues), .word_address(head_address), .word(head),
        .takes(pop), .flush(draining && queue_is_empty), .empty(packer_is_empty), .valid, .sent,
        .address(memory_address), .bus_word(memory_word), .strobes);
  end else begin : whole_words
    logic unused_continues;
    assign {continues, unused_continues} = {1'b0, head_continues};
    assign {memory_address, memory_word, strobes} = {head_address, head, {BUS_BYTES{1'b1}}};
    assign is_empty = stored == 0 && !has_head;
    assign valid = has_head;
    assign pop = sent;
  end

  assign awvalid = valid && !address_sent;
  assign wvalid = valid && !word_sent;
  assign sent = valid && (address_sent || awready) && (word_sent || wready);
  assign finished = draining && is_empty && unanswered == 0;

  always_ff @(posedge clk) begin
    address_sent <= valid && !sent && (address_sent || awready);
    word_sent <= valid && !sent && (word_sent || wready);
    hold <= int'(stored) >= WRITE_QUEUE_WORDS / 4;
    if (sent != bvalid) unanswered <= sent ? unanswered + 1'b1 : unanswered - 1'b1;
    draining <= tag == LAST || (draining && !finished);
    if (rst) {address_sent, word_sent, unanswered, draining} <= '0;
  end
endmodule
