// Joins words of features into bus words. One that is not full leaves once it is sure that nothing will continue it.
module dla_packer import dla_pkg::*; (
    input logic clk, rst,
    input logic has_word,
    // It begins where the word before it ended.
    input logic continues,
    input unit_address_t word_address,
    input stored_word_t word,
    output logic takes,
    // No more words will come.
    input logic flush,
    output logic empty, valid,
    input logic sent,
    output memory_address_t address,
    output bus_word_t bus_word,
    output logic [BUS_BYTES-1:0] strobes
);
  localparam int UNITS = FEATURE_UNITS + BUS_UNITS - 1;
  typedef logic [UNITS-1:0] mask_t;
  typedef logic [UNITS-1:0][UNIT_BITS-1:0] units_t;

  units_t pending, kept, placed;
  mask_t filled, beyond, placed_mask;
  int skipped;

  assign empty = filled == 0;
  assign beyond = filled >> BUS_UNITS;
  assign valid = filled[BUS_UNITS-1] || (!empty && (has_word ? !continues : flush));
  assign takes = has_word && (!valid || (sent && !beyond[BUS_UNITS-1] && (continues || beyond == 0)));

  assign skipped = int'(word_address) & (BUS_UNITS - 1);
  assign placed = units_t'(word) << skipped * UNIT_BITS;
  assign placed_mask = takes ? mask_t'({FEATURE_UNITS{1'b1}}) << skipped : '0;
  assign kept = sent ? pending >> $bits(bus_word_t) : pending;

  assign bus_word = pending[BUS_UNITS-1:0];
  always_comb for (int b = 0; b < BUS_BYTES; b++) strobes[b] = filled[b/UNIT_BYTES];

  always_ff @(posedge clk) begin
    for (int u = 0; u < UNITS; u++) pending[u] <= placed_mask[u] ? placed[u] : kept[u];
    filled <= rst ? '0 : (sent ? beyond : filled) | placed_mask;
    if (takes) address <= memory_address_t'(word_address >> $clog2(BUS_UNITS));
    else if (sent) address <= address + 1'b1;
  end
endmodule
