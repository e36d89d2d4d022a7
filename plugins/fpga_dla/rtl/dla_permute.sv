// Swaps each row's words with their lanes. The first word leaves four cycles after the row has ended. Lane k of word j
// lies in RAM j + k, so a word of either kind takes one entry of each. One half fills while the other is read.
module dla_permute import dla_pkg::*; (
    input logic clk, rst,
    input compute_t op,
    input tag_t tag_in,
    input word_t word_in,
    output tag_t tag,
    output word_t word
);
  typedef logic [$clog2(C_VEC)-1:0] lane_t;

  // Lane l of the result is lane l + by of x.
  function automatic word_t rotated(word_t x, lane_t by);
    return word_t'({x, x} >> {by, 4'b0});
  endfunction

  // `row_tag` is the one that ended the row being read, or NONE.
  tag_t storing_tag, row_tag, fetched_tag;
  lane_t arriving, storing, reading, fetched;
  logic half, ends_row;
  logic [6:0] row_lanes, fetched_lanes;
  word_t skewed, stored;

  assign ends_row = 7'(reading) + 1'b1 == op.permute_words;

  always_ff @(posedge clk) begin
    storing_tag <= tag_in;
    if (tag_in != NONE) begin
      arriving <= tag_in == WORD ? arriving + 1'b1 : '0;
      storing <= arriving;
      skewed <= rotated(word_in, -arriving);
    end

    reading <= reading + 1'b1;
    if (ends_row) row_tag <= NONE;
    if (storing_tag >= ROW_END) begin
      {half, row_tag, reading} <= {!half, storing_tag, lane_t'(0)};
      row_lanes <= storing_tag == ROW_END ? 7'(op.width) : op.permute_lanes;
    end
    fetched_tag <= row_tag == NONE || ends_row ? row_tag : WORD;
    {fetched, fetched_lanes} <= {reading, row_lanes};

    tag <= fetched_tag;
    if (fetched_tag != NONE) word <= rotated(stored, fetched) & ~(word_t'('1) << {fetched_lanes, 4'b0});
    if (rst) {storing_tag, row_tag, fetched_tag, tag, arriving, half} <= '0;
  end

  for (genvar r = 0; r < C_VEC; r++) begin : diagonal
    dla_ram #(.BITS(16), .DEPTH(2 * C_VEC)) ram (
        .clk, .write(storing_tag != NONE), .write_address({half, lane_t'(r) - storing}), .write_data(skewed[r]),
        .read(row_tag != NONE), .read_address({!half, reading}), .read_data(stored[r]));
  end
endmodule
