// An address generator: `base` plus a stride for each of four loops, moved on by each tag. LAST returns it to `base`.
module dla_walk import dla_pkg::*; #(
    parameter int BITS = 16
) (
    input logic clk, start, advance,
    input tag_t tag,
    input logic [BITS-1:0] base, block_stride, image_stride, row_stride, column_stride,
    output logic [BITS-1:0] address
);
  logic [BITS-1:0] row_start, image_start, block_start, from, stride, next;

  always_comb begin
    case (tag)
      WORD: {from, stride} = {address, column_stride};
      ROW_END: {from, stride} = {row_start, row_stride};
      IMAGE_END: {from, stride} = {image_start, image_stride};
      default: {from, stride} = {block_start, block_stride};
    endcase
    next = start || tag == LAST ? base : from + stride;
  end

  always_ff @(posedge clk) begin
    if (start || advance) address <= next;
    if (start || (advance && tag >= ROW_END)) row_start <= next;
    if (start || (advance && tag >= IMAGE_END)) image_start <= next;
    if (start || (advance && tag >= BLOCK_END)) block_start <= next;
  end
endmodule
