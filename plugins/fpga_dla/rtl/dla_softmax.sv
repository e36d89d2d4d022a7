// Softmax over the lanes of a row, which the feeder reads twice. An image's first row only gives the sum of the
// exponentials, scaled to the largest so far. Later rows are divided by it. It takes 36 cycles.
module dla_softmax import dla_pkg::*; (
    input logic clk, rst,
    input compute_t op,
    input tag_t tag_in,
    input word_t word_in,
    output tag_t tag,
    output word_t word,
    output logic overflow
);
  // The cycles after its entry at which a word has each of these.
  localparam int WHOLES = 2, POWERS = 4, WORD_TOP = 5, TOP = 6, DISTANCES = 7, WORD_SUM = 11, QUOTIENT = 31;
  localparam int TERM_BITS = 33 + $clog2(C_VEC), ROUNDED_BITS = 52;

  typedef logic [18:0] whole_t;
  typedef logic [5:0] distance_t;
  typedef struct packed {
    tag_t tag;
    logic starts_image, in_first_row;
  } control_t;

  function automatic distance_t distance_to(whole_t high, whole_t low);
    whole_t distance = high - low;
    return distance > 63 ? '1 : distance_t'(distance);
  endfunction

  control_t at[1:QUOTIENT];
  logic starts_image, in_first_row;
  logic [3:0] valid;
  tag_t product_tag;
  whole_t [C_VEC-1:0] wholes, late_wholes;
  logic [C_VEC-1:0][16:0] powers, summed_powers, late_powers;
  distance_t [C_VEC-1:0] distances, late_distances;
  logic [C_VEC-1:0][TERM_BITS-1:0] terms;
  whole_t word_top, top;
  distance_t rise, late_rise;
  logic [TERM_BITS-1:0] word_sum;
  logic [54:0] sum;
  logic [16:0] quotient;
  logic [6:0] places;
  logic signed [ROUNDED_BITS-1:0] products[C_VEC];
  scale_t scales[C_VEC];

  assign valid = {at[3].tag != NONE, at[2].tag != NONE, at[1].tag != NONE, tag_in != NONE};

  always_ff @(posedge clk) begin
    if (tag_in != NONE) starts_image <= tag_in >= IMAGE_END;
    if (tag_in >= ROW_END) in_first_row <= tag_in >= IMAGE_END;
    if (rst) {starts_image, in_first_row} <= '1;
    at[1] <= rst ? '0 : {tag_in, starts_image, in_first_row};
    for (int i = 1; i < QUOTIENT; i++) at[i+1] <= rst ? '0 : at[i];
    product_tag <= rst || at[QUOTIENT].in_first_row ? NONE : at[QUOTIENT].tag;

    rise <= word_top > top ? distance_to(word_top, top) : '0;
    if (at[WORD_TOP].tag != NONE && (at[WORD_TOP].starts_image || word_top > top)) top <= word_top;
    if (at[WORD_SUM].tag != NONE && at[WORD_SUM].in_first_row) begin
      sum <= (at[WORD_SUM].starts_image ? '0 : sum >> late_rise) + 55'(word_sum);
    end
  end

  for (genvar l = 0; l < C_VEC; l++) begin : lane
    dla_exponential exponential (
        .clk, .valid, .x(word_in[l]), .present(tag_in == WORD || l < op.softmax_lanes), .whole(wholes[l]),
        .power(powers[l]));

    always_ff @(posedge clk) begin
      if (at[TOP].tag != NONE) distances[l] <= distance_to(top, late_wholes[l]);
      if (at[DISTANCES].tag != NONE) terms[l] <= TERM_BITS'({summed_powers[l], 16'b0}) >> distances[l];
      if (at[QUOTIENT].tag != NONE) begin
        automatic logic [7:0] down = 8'(places) + 8'(late_distances[l]) - 8'd16;
        products[l] <= ROUNDED_BITS'(34'(late_powers[l]) * 34'(quotient));
        // Any product rounds to zero from here on.
        scales[l] <= down > 64 ? -7'sd64 : scale_t'(-down);
      end
    end
  end

  dla_reduce_lanes #(.BITS($bits(whole_t))) largest (.clk, .lanes(wholes), .result(word_top));
  dla_reduce_lanes #(.BITS(TERM_BITS), .SUMS(1)) total (.clk, .lanes(terms), .result(word_sum));
  dla_reciprocal reciprocal (.clk, .value(sum), .quotient, .places);

  dla_delay #(.BITS($bits(wholes)), .CYCLES(TOP - WHOLES)) whole_delay (
      .clk, .rst(1'b0), .early(wholes), .late(late_wholes));
  dla_delay #(.BITS($bits(powers)), .CYCLES(DISTANCES - POWERS)) power_delay (
      .clk, .rst(1'b0), .early(powers), .late(summed_powers));
  dla_delay #(.BITS($bits(rise)), .CYCLES(WORD_SUM - TOP)) rise_delay (
      .clk, .rst(1'b0), .early(rise), .late(late_rise));
  dla_delay #(.BITS($bits({powers, distances})), .CYCLES(QUOTIENT - DISTANCES)) division_delay (
      .clk, .rst(1'b0), .early({summed_powers, distances}), .late({late_powers, late_distances}));

  dla_round #(.BITS(ROUNDED_BITS)) round (
      .clk, .rst, .tag_in(product_tag), .values(products), .scales, .negate('{default: 1'b0}), .tag, .word, .overflow);
endmodule
