// The way around the array: the largest of each position's steps, as a stream.
module dla_window_maximum import dla_pkg::*; (
    input logic clk, rst,
    input step_t step,
    input stored_word_t words[TILE_SLOTS],
    output tag_t tag,
    output word_t word
);
  logic first;
  tile_tags_t finished;
  // Ranks, like `best`.
  stored_word_t queue[TILE_SLOTS];

  function automatic stored_t stored_rank(stored_t x);
    return top_bits(rank_of(widened(x)));
  endfunction

  always_ff @(posedge clk) begin
    if (step.valid) first <= step.tags[0] != NONE;
    finished <= step.tags;
    if (rst) {first, finished} <= {1'b1, tile_tags_t'(0)};
  end

  for (genvar s = 0; s < TILE_SLOTS; s++) begin : slot
    stored_word_t best;
    always_ff @(posedge clk) begin
      if (step.valid) begin
        for (int l = 0; l < C_VEC; l++) begin
          if (first || signed'(best[l]) < signed'(stored_rank(words[s][l]))) best[l] <= stored_rank(words[s][l]);
        end
      end
      if (finished[0] != NONE) queue[s] <= best;
      else if (s < TILE_SLOTS - 1 && tag != NONE) queue[s] <= queue[(s+1)%TILE_SLOTS];
    end
  end

  dla_tag_queue tag_queue (.clk, .rst, .tags(finished), .tag);
  always_comb for (int l = 0; l < C_VEC; l++) word[l] = widened(stored_rank(queue[0][l]));
endmodule
