// Adds or multiplies by a word of the stream buffer, in twelve cycles. Its reads are always granted.
module dla_eltwise import dla_pkg::*; (
    input logic clk, rst, start,
    input compute_t op,
    output logic read,
    output buffer_address_t read_address,
    input word_t operand,
    input tag_t tag_in,
    input word_t word_in,
    output tag_t tag,
    output word_t word,
    output logic overflow
);
  tag_t reading_tag, arrived_tag, chosen_tag;
  // A word that serves a whole row is read once, or it would keep the feeder out of its bank.
  logic has_operand;
  word_t x;
  parts_t a[C_VEC], b[C_VEC], c[C_VEC];

  always_ff @(posedge clk) begin
    {read, reading_tag, chosen_tag} <= {tag_in != NONE && !has_operand, tag_in, arrived_tag};
    if (tag_in != NONE) has_operand <= tag_in == WORD && op.operand_column_stride == 0;
    if (rst) {read, reading_tag, chosen_tag, has_operand} <= '0;
  end

  dla_walk walk (
      .clk, .start, .advance(reading_tag != NONE), .tag(reading_tag), .base(op.operand),
      .block_stride(op.operand_block_stride), .image_stride(op.operand_image_stride),
      .row_stride(op.operand_row_stride), .column_stride(op.operand_column_stride), .address(read_address));
  dla_delay #(.BITS($bits(tag_t)), .CYCLES(3)) tag_delay (.clk, .rst, .early(reading_tag), .late(arrived_tag));
  dla_delay #(.BITS($bits(word_t)), .CYCLES(4)) word_delay (.clk, .rst(1'b0), .early(word_in), .late(x));

  for (genvar l = 0; l < C_VEC; l++) begin : lane
    always_ff @(posedge clk) begin
      if (arrived_tag != NONE) begin
        a[l] <= parts_of(x[l]);
        b[l] <= parts_of(op.eltwise == ELTWISE_ADD ? HALF_ONE : operand[l]);
        c[l] <= parts_of(op.eltwise == ELTWISE_ADD ? operand[l] : '0);
      end
    end
  end

  dla_multiply_add multiply_add (.clk, .rst, .tag_in(chosen_tag), .a, .b, .c, .tag, .word, .overflow);
endmodule
