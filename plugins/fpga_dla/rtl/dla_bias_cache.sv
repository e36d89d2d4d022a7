// One part of every bias entry. It follows a stream's tags, and always shows the part for the current block.
module dla_bias_cache import dla_pkg::*; #(
    parameter int PART = 0
) (
    input logic clk, start,
    input compute_t op,
    input bias_write_t bias_write,
    input word_t loaded_word,
    input tag_t tag,
    output word_t part
);
  bias_entry_t entry, next;
  assign next = start ? bias_entry_t'(op.bias_entry) : tag == BLOCK_END ? entry + 1'b1 : entry;
  always_ff @(posedge clk) entry <= next;

  dla_ram #(.BITS($bits(word_t)), .DEPTH(BIAS_ENTRIES)) ram (
      .clk, .write(bias_write.parts[PART]), .write_address(bias_write.entry), .write_data(loaded_word),
      .read(start || tag == BLOCK_END), .read_address(next), .read_data(part));
endmodule
