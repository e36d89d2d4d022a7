// a * b + c in each lane, rounded once, in seven cycles.
module dla_multiply_add import dla_pkg::*; (
    input logic clk, rst,
    input tag_t tag_in,
    input parts_t a[C_VEC], b[C_VEC], c[C_VEC],
    output tag_t tag,
    output word_t word,
    output logic overflow
);
  // An addend further below the other than this only breaks ties, so it may as well lie here.
  localparam int FARTHEST = 24;
  localparam int BITS = 22 + FARTHEST + 2;

  tag_t tags[1:3];
  logic signed [BITS-1:0] values[C_VEC];
  scale_t scales[C_VEC];
  logic negate[C_VEC];

  always_ff @(posedge clk) {tags[1], tags[2], tags[3]} <= rst ? '0 : {tag_in, tags[1], tags[2]};

  for (genvar l = 0; l < C_VEC; l++) begin : lane
    logic [21:0] product, lower;
    logic [10:0] addend;
    logic [BITS-1:0] upper;
    scale_t product_scale, addend_scale, scale;
    logic product_negative, addend_negative, negative, subtract;

    always_ff @(posedge clk) begin
      if (tag_in != NONE) begin
        product <= a[l].mantissa * b[l].mantissa;
        product_scale <= scale_t'(a[l].exponent) + scale_t'(b[l].exponent) - scale_t'(50);
        product_negative <= a[l].negative != b[l].negative;
        addend <= c[l].mantissa;
        addend_scale <= scale_t'(c[l].exponent) - scale_t'(25);
        addend_negative <= c[l].negative;
      end
      if (tags[1] != NONE) begin
        automatic scale_t gap = product_scale - addend_scale;
        automatic logic product_leads = !gap[6] && product != 0;
        automatic logic [6:0] distance = gap[6] ? -gap : gap;
        automatic logic [4:0] places = distance > 7'(FARTHEST) ? 5'(FARTHEST) : distance[4:0];
        upper <= (product_leads ? BITS'(product) : BITS'(addend)) << places;
        lower <= product_leads ? 22'(addend) : product;
        scale <= (product_leads ? product_scale : addend_scale) - scale_t'(places);
        negative <= product_leads ? product_negative : addend_negative;
        subtract <= product_negative != addend_negative;
      end
      if (tags[2] != NONE) begin
        values[l] <= upper + (BITS'(lower) ^ {BITS{subtract}}) + BITS'(subtract);
        scales[l] <= scale;
        negate[l] <= negative;
      end
    end
  end

  dla_round #(.BITS(BITS)) round (.clk, .rst, .tag_in(tags[3]), .values, .scales, .negate, .tag, .word, .overflow);
endmodule
