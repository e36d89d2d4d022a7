// A slope for negative values, or a piecewise linear table, in nine cycles.
module dla_activation import dla_pkg::*; (
    input logic clk, rst, start,
    input compute_t op,
    input bias_write_t bias_write,
    input table_write_t table_write,
    input word_t loaded_word,
    input tag_t tag_in,
    input word_t word_in,
    output tag_t tag,
    output word_t word,
    output logic overflow
);
  localparam int FRACTION_BITS = 16 - TABLE_INDEX_BITS;

  tag_t looked_up_tag, chosen_tag;
  word_t x, slopes;
  parts_t a[C_VEC], b[C_VEC], c[C_VEC];

  always_ff @(posedge clk) begin
    {looked_up_tag, chosen_tag} <= rst ? '0 : {tag_in, looked_up_tag};
    if (tag_in != NONE) x <= word_in;
  end

  dla_bias_cache #(.PART(BIAS_WORDS - 1)) cache (
      .clk, .start, .op, .bias_write, .loaded_word, .tag(looked_up_tag), .part(slopes));

  for (genvar l = 0; l < C_VEC; l++) begin : lane
    half_t base, rise;

    dla_ram #(.BITS(16), .DEPTH(1 << TABLE_INDEX_BITS)) bases (
        .clk, .write(table_write.bases), .write_address(table_write.entry), .write_data(loaded_word[l]),
        .read(tag_in != NONE), .read_address(word_in[l][15:FRACTION_BITS]), .read_data(base));
    dla_ram #(.BITS(16), .DEPTH(1 << TABLE_INDEX_BITS)) rises (
        .clk, .write(table_write.slopes), .write_address(table_write.entry), .write_data(loaded_word[l]),
        .read(tag_in != NONE), .read_address(word_in[l][15:FRACTION_BITS]), .read_data(rise));

    always_ff @(posedge clk) begin
      if (looked_up_tag != NONE) begin
        if (op.activation == ACTIVATION_TABLE) begin
          a[l] <= parts_of(rise);
          // The low bits of x, as a fraction.
          b[l] <= {1'b0, 5'd14, x[l][FRACTION_BITS-1:0], (11 - FRACTION_BITS)'(0)};
          c[l] <= parts_of(base);
        end else begin
          a[l] <= parts_of(x[l][15] ? slopes[l] : HALF_ONE);
          b[l] <= parts_of(x[l]);
          c[l] <= parts_of('0);
        end
      end
    end
  end

  dla_multiply_add multiply_add (.clk, .rst, .tag_in(chosen_tag), .a, .b, .c, .tag, .word, .overflow);
endmodule
