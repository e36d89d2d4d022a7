// Cuts a load's bus words into the words of its target. Each row comes in bus words of its own.
module dla_unpacker import dla_pkg::*; (
    input logic clk, rst, start,
    input load_t op,
    output logic ready,
    // Only while `ready`.
    input logic arrives,
    input bus_word_t bus_word,
    input logic reader_ready,
    output logic gives,
    // A shorter word is in the low bits.
    output word_t word
);
  localparam int COUNT_BITS = $bits(op.words);
  localparam int WINDOW_UNITS = WORD_UNITS + BUS_UNITS - 1;
  typedef logic signed [$clog2(WINDOW_UNITS+1):0] units_t;

  // The latest bus words, with the newest at the top. Its top `unused` units have not been given yet.
  logic [WINDOW_UNITS*UNIT_BITS-1:0] window;
  units_t unused, size, row_start, available, left;
  logic begins_row, has_word;
  tag_t tag;

  dla_loops #(.BITS(COUNT_BITS)) loops (
      .clk, .start, .advance(gives),
      .counts({COUNT_BITS'(1), COUNT_BITS'(op.planes), COUNT_BITS'(op.rows), op.words}), .tag);
  dla_walk #(.BITS($bits(units_t))) walk (
      .clk, .start, .advance(gives), .tag, .base(units_t'(op.source)), .block_stride('0),
      .image_stride(units_t'(op.source_plane_stride)), .row_stride(units_t'(op.source_row_stride)),
      .column_stride('0), .address(row_start));

  always_ff @(posedge clk) size <= units_t'(units_of(op.target));
  assign available = unused - (begins_row ? row_start & units_t'(BUS_UNITS - 1) : '0);
  assign has_word = unused != 0 && available >= size;
  assign gives = has_word && reader_ready;
  assign left = tag >= ROW_END ? '0 : available - size;
  assign ready = !has_word || (reader_ready && left < size);
  assign word = word_t'(window >> int'(unsigned'(units_t'(WINDOW_UNITS) - available)) * UNIT_BITS);

  always_ff @(posedge clk) begin
    if (arrives) window <= $bits(window)'({bus_word, window} >> $bits(bus_word_t));
    unused <= (gives ? left : unused) + (arrives ? units_t'(BUS_UNITS) : '0);
    if (gives) begins_row <= tag >= ROW_END;
    if (rst) {unused, begins_row} <= {units_t'(0), 1'b1};
  end
endmodule
