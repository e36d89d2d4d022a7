// Spreads each step over its passes, and follows the filter slots: every tile of a block reads the same ones.
module dla_pass_issuer import dla_pkg::*; (
    input logic clk, rst, start,
    input compute_t op,
    input step_t step,
    output pe_control_t control,
    // Beside the control that ends a tile.
    output tile_tags_t tags
);
  typedef struct packed {
    line_t line;
    slot_index_t column;
  } place_t;

  place_t place, next_place, block_place;
  tile_tags_t step_tags;
  logic valid, ends_step, ends_block;
  pass_t pass;
  slot_index_t column;
  filter_address_t address;

  always_comb begin
    next_place = {place.line, place.column + 1'b1};
    if (spreads_over_slots(op.mode) || place.column == slot_index_t'(TILE_SLOTS - 1)) begin
      next_place = {place.line + 1'b1, slot_index_t'(0)};
    end
    ends_block = 0;
    for (int s = 0; s < TILE_SLOTS; s++) ends_block |= step.tags[s] >= BLOCK_END;
  end

  assign ends_step = valid && (is_depthwise(op.mode) || pass == pass_t'(PASSES - 1));
  assign control = '{valid: valid, ends_step: ends_step, ends_tile: ends_step && step_tags[0] != NONE, pass: pass,
                     column: column, address: address};
  assign tags = ends_step ? step_tags : '0;

  always_ff @(posedge clk) begin
    if (step.valid) begin
      valid <= 1;
      pass <= 0;
      column <= place.column;
      address <= filter_address_t'(place.line * PASSES);
      step_tags <= step.tags;
      place <= step.tags[0] == NONE || ends_block ? next_place : block_place;
      if (ends_block) block_place <= next_place;
    end else if (ends_step) begin
      valid <= 0;
    end else begin
      pass <= pass + 1'b1;
      address <= address + 1'b1;
    end
    if (start) {place, block_place} <= {2{line_t'(op.filter_line), slot_index_t'(0)}};
    if (rst) valid <= 0;
  end
endmodule
