// Gives a tile's tags one a cycle, from the cycle after they come.
module dla_tag_queue import dla_pkg::*; (
    input logic clk, rst,
    input tile_tags_t tags,
    output tag_t tag
);
  tile_tags_t queue;
  assign tag = queue[0];

  always_ff @(posedge clk) begin
    queue <= tags[0] != NONE ? tags : {NONE, queue[TILE_SLOTS-1:1]};
    if (rst) queue <= '0;
  end
endmodule
