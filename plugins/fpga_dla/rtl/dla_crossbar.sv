// Leads the stream through the blocks that the image has and the instruction uses, and around the others.
module dla_crossbar import dla_pkg::*; (
    input logic clk, rst, start,
    input compute_t op,
    input bias_write_t bias_write,
    input table_write_t table_write,
    input word_t loaded_word,
    output logic operand_read,
    output buffer_address_t operand_address,
    input word_t operand,
    input tag_t tag_in,
    input word_t word_in,
    output tag_t tag,
    output word_t word,
    output logic overflow
);
  logic [STAGES-1:0] wanted, overflows;
  assign wanted = wanted_stages(op);

  for (genvar b = 0; b < STAGES; b++) begin : port
    tag_t arriving_tag, leaving_tag;
    word_t arriving, leaving;

    if (b == 0) begin : first
      assign arriving_tag = tag_in;
      assign arriving = word_in;
    end else begin : next
      assign arriving_tag = port[b-1].leaving_tag;
      assign arriving = port[b-1].leaving;
    end

    if (BUILT_STAGES[b]) begin : built
      tag_t entering_tag, result_tag;
      word_t result;
      logic used;

      always_ff @(posedge clk) used <= wanted[b];
      assign entering_tag = used ? arriving_tag : NONE;
      assign leaving_tag = used ? result_tag : arriving_tag;
      assign leaving = used ? result : arriving;

      if (b == STAGE_NORM) begin : norm
        dla_norm block (
            .clk, .rst, .op, .tag_in(entering_tag), .word_in(arriving), .tag(result_tag), .word(result),
            .overflow(overflows[b]));
      end else if (b == STAGE_ACTIVATION) begin : activation
        dla_activation block (
            .clk, .rst, .start, .op, .bias_write, .table_write, .loaded_word, .tag_in(entering_tag),
            .word_in(arriving), .tag(result_tag), .word(result), .overflow(overflows[b]));
      end else if (b == STAGE_ELTWISE) begin : eltwise
        dla_eltwise block (
            .clk, .rst, .start, .op, .read(operand_read), .read_address(operand_address), .operand,
            .tag_in(entering_tag), .word_in(arriving), .tag(result_tag), .word(result), .overflow(overflows[b]));
      end else if (b == STAGE_CLAMP) begin : clamp
        dla_clamp block (.clk, .rst, .op, .tag_in(entering_tag), .word_in(arriving), .tag(result_tag), .word(result));
        assign overflows[b] = 0;
      end else if (b == STAGE_POOL) begin : pool
        dla_pool block (
            .clk, .rst, .op, .tag_in(entering_tag), .word_in(arriving), .tag(result_tag), .word(result),
            .overflow(overflows[b]));
      end else if (b == STAGE_SOFTMAX) begin : softmax
        dla_softmax block (
            .clk, .rst, .op, .tag_in(entering_tag), .word_in(arriving), .tag(result_tag), .word(result),
            .overflow(overflows[b]));
      end else if (b == STAGE_PERMUTE) begin : permute
        dla_permute block (.clk, .rst, .op, .tag_in(entering_tag), .word_in(arriving), .tag(result_tag), .word(result));
        assign overflows[b] = 0;
      end
    end else begin : left_out
      assign leaving_tag = arriving_tag;
      assign leaving = arriving;
      assign overflows[b] = 0;
      if (b == STAGE_ELTWISE) begin : no_operand
        assign {operand_read, operand_address} = '0;
      end
    end
  end

  always_ff @(posedge clk) begin
    tag <= rst ? NONE : port[STAGES-1].leaving_tag;
    word <= port[STAGES-1].leaving;
    overflow <= !rst && overflows != 0;
  end
endmodule
