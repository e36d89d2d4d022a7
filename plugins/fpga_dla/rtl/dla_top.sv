// The overlay: one AXI4 master (m_), AXI4-Lite registers (s_) and an interrupt. The reset is synchronous.
module dla_top import dla_pkg::*; (
    input logic clk, rst,
    output logic irq,

    input logic s_awvalid, s_wvalid, s_bready, s_arvalid, s_rready,
    input logic [7:0] s_awaddr, s_araddr,
    input logic [31:0] s_wdata,
    output logic s_awready, s_wready, s_bvalid, s_arready, s_rvalid,
    output logic [1:0] s_bresp, s_rresp,
    output logic [31:0] s_rdata,

    output logic m_arvalid, m_arid, m_rready,
    output logic [31:0] m_araddr,
    output logic [7:0] m_arlen,
    output logic [2:0] m_arsize,
    output logic [1:0] m_arburst,
    input logic m_arready, m_rvalid, m_rid, m_rlast,
    input logic [1:0] m_rresp,
    input logic [8*BUS_BYTES-1:0] m_rdata,

    output logic m_awvalid, m_awid, m_wvalid, m_wlast, m_bready,
    output logic [31:0] m_awaddr,
    output logic [7:0] m_awlen,
    output logic [2:0] m_awsize,
    output logic [1:0] m_awburst,
    output logic [8*BUS_BYTES-1:0] m_wdata,
    output logic [BUS_BYTES-1:0] m_wstrb,
    input logic m_awready, m_wready, m_bvalid, m_bid,
    input logic [1:0] m_bresp
);
  localparam logic [1:0] OKAY = 0, INCREMENTING = 1;

  logic job_waiting, job_starts, job_ends, busy, fetch, overflow, clear_layer, hold;
  logic start_load, start_compute, load_finished, compute_finished, load_write, load_blocked, result_write;
  logic word_read, word_loaded, word_arrives, reader_ready, unused_inputs;
  memory_address_t job_program, job_data, program_base, data_base, fetch_address, read_address, write_address;
  buffer_address_t load_address, result_address;
  load_t load;
  compute_t compute;
  layer_t load_layer, compute_layer, selected_layer;
  logic [31:0] compute_index, job_counts[3], layer_counts[3];
  filter_write_t filter_write;
  bias_write_t bias_write;
  table_write_t table_write;
  word_t arriving_word, loaded_word;
  stored_word_t result;
  tag_t result_tag;

  assign {s_bresp, s_rresp} = {OKAY, OKAY};
  assign s_wready = s_awready;
  assign {m_araddr, m_arsize, m_arburst} = {read_address, WORD_SHIFT'(0), 3'(WORD_SHIFT), INCREMENTING};
  assign {m_awaddr, m_awsize, m_awburst} = {write_address, WORD_SHIFT'(0), 3'(WORD_SHIFT), INCREMENTING};
  assign {m_awid, m_awlen} = '0;
  assign {m_wlast, m_bready} = '1;
  assign word_read = m_rvalid && m_rready;
  assign word_loaded = word_read && !m_rid;
  assign unused_inputs = ^{s_awaddr[1:0], s_araddr[1:0], m_rlast, m_bid};

  dla_registers registers (
      .clk, .rst, .awvalid(s_awvalid), .wvalid(s_wvalid), .bready(s_bready), .arvalid(s_arvalid), .rready(s_rready),
      .write_index(s_awaddr[7:2]), .read_index(s_araddr[7:2]), .wdata(s_wdata), .write_ready(s_awready),
      .bvalid(s_bvalid), .arready(s_arready), .rvalid(s_rvalid), .rdata(s_rdata), .irq, .job_waiting, .job_program,
      .job_data, .job_starts, .job_ends, .busy, .overflow,
      .bus_error((word_read && m_rresp != OKAY) || (m_bvalid && m_bresp != OKAY)), .compute_index, .selected_layer,
      .clear_layer, .job_counts, .layer_counts);

  dla_counter cycles (
      .clk, .rst, .job_starts, .job_event(busy), .layer_event(busy || job_starts), .commit(compute_finished),
      .layer(compute_layer), .selected(selected_layer), .clear(clear_layer), .job_count(job_counts[0]),
      .layer_count(layer_counts[0]));
  dla_counter words_read (
      .clk, .rst, .job_starts, .job_event(word_read), .layer_event(word_loaded), .commit(load_finished),
      .layer(load_layer), .selected(selected_layer), .clear(clear_layer), .job_count(job_counts[1]),
      .layer_count(layer_counts[1]));
  dla_counter words_written (
      .clk, .rst, .job_starts, .job_event(m_bvalid), .layer_event(m_bvalid), .commit(compute_finished),
      .layer(compute_layer), .selected(selected_layer), .clear(clear_layer), .job_count(job_counts[2]),
      .layer_count(layer_counts[2]));

  dla_sequencer sequencer (
      .clk, .rst, .job_waiting, .job_program, .job_data, .job_starts, .job_ends, .busy, .program_base, .data_base,
      .fetch, .fetch_address, .word_arrives(word_read && m_rid), .word(m_rdata), .start_load, .start_compute, .load,
      .compute, .load_layer, .compute_layer, .compute_index, .load_finished, .compute_finished);

  dla_read_requests read_requests (
      .clk, .rst, .fetch, .fetch_address, .start(start_load), .op(load), .program_base, .data_base,
      .answered(word_loaded), .arvalid(m_arvalid), .arid(m_arid), .arready(m_arready), .address(read_address),
      .arlen(m_arlen));
  if (IS_PACKED) begin : packed_words
    dla_unpacker unpacker (
        .clk, .rst, .start(start_load), .op(load), .ready(m_rready), .arrives(word_loaded), .bus_word(m_rdata),
        .reader_ready, .gives(word_arrives), .word(arriving_word));
  end else begin : whole_words
    assign m_rready = reader_ready;
    assign {word_arrives, arriving_word} = {word_loaded, m_rdata};
  end
  dla_reader reader (
      .clk, .rst, .start(start_load), .op(load), .ready(reader_ready), .arrives(word_arrives), .arriving_word,
      .word(loaded_word), .buffer_write(load_write), .buffer_address(load_address), .buffer_blocked(load_blocked),
      .filter_write, .bias_write, .table_write, .finished(load_finished));

  dla_datapath datapath (
      .clk, .rst, .start(start_compute), .op(compute), .loaded_word, .load_write, .load_address, .load_blocked,
      .filter_write, .bias_write, .table_write, .tag(result_tag), .word(result), .overflow, .hold, .result_write,
      .result_address);

  dla_writer writer (
      .clk, .rst, .start(start_compute), .op(compute), .data_base, .tag(result_tag), .word(result),
      .buffer_write(result_write), .buffer_address(result_address), .hold, .finished(compute_finished),
      .awvalid(m_awvalid), .wvalid(m_wvalid), .awready(m_awready), .wready(m_wready), .bvalid(m_bvalid),
      .memory_address(write_address), .memory_word(m_wdata), .strobes(m_wstrb));
endmodule
