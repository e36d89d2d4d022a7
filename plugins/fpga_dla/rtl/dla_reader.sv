// Delivers a load's words to the stream buffer, the filter caches, the bias cache or the table.
module dla_reader import dla_pkg::*; (
    input logic clk, rst, start,
    input load_t op,
    output logic ready,
    // Only while `ready`.
    input logic arrives,
    input word_t arriving_word,
    output word_t word,
    output logic buffer_write,
    output buffer_address_t buffer_address,
    input logic buffer_blocked,
    output filter_write_t filter_write,
    output bias_write_t bias_write,
    output table_write_t table_write,
    output logic finished
);
  localparam int COUNT_BITS = $bits(op.words);
  localparam logic [K_VEC-1:0] FIRST_ELEMENTS = K_VEC'({FILTERS_PER_WORD{1'b1}});
  typedef logic [(TILE_SLOTS > 8 ? 3 : 2):0] part_t;
  typedef logic [$clog2(C_VEC)-1:0] lane_t;

  logic holding, delivers;
  tag_t tag;
  // Where the word goes in a cache: the line or entry, its slot or part, and for filters the output lane.
  buffer_address_t entry;
  part_t part, last_part;
  lane_t lane;
  logic [K_VEC-1:0] element;
  pass_t pass;

  assign buffer_write = holding && op.target == TARGET_FEATURES;
  assign delivers = holding && !(buffer_write && buffer_blocked);
  assign ready = !holding || delivers;
  assign finished = delivers && tag == LAST;

  dla_loops #(.BITS(COUNT_BITS)) loops (
      .clk, .start, .advance(delivers),
      .counts({COUNT_BITS'(1), COUNT_BITS'(op.planes), COUNT_BITS'(op.rows), op.words}), .tag);
  dla_walk walk (
      .clk, .start, .advance(delivers), .tag, .base(op.destination), .block_stride('0),
      .image_stride(op.destination_plane_stride), .row_stride(op.destination_row_stride), .column_stride(16'd1),
      .address(buffer_address));

  always_comb begin
    filter_write = '{
        elements: '0, column: slot_index_t'(part), address: filter_address_t'(line_t'(entry) * PASSES + 32'(pass))};
    bias_write = '{parts: '0, entry: bias_entry_t'(entry)};
    table_write = '{slopes: 0, bases: 0, entry: TABLE_INDEX_BITS'(entry)};
    last_part = part_t'(TILE_SLOTS - 1);
    case (op.target)
      TARGET_FILTERS: filter_write.elements = holding ? element : '0;
      TARGET_DEPTHWISE_FILTERS: filter_write.elements = {K_VEC{holding}};
      TARGET_BIASES: {bias_write.parts, last_part} = {BIAS_WORDS'(holding) << part, part_t'(BIAS_WORDS - 1)};
      TARGET_TABLE: {table_write.slopes, table_write.bases, last_part} = {2'(holding) << part, part_t'(1)};
      default: ;
    endcase
  end

  always_ff @(posedge clk) begin
    if (ready) holding <= arrives;
    if (arrives) word <= arriving_word;
    if (holding) begin
      if (op.target == TARGET_FILTERS && lane != lane_t'(C_VEC - FILTERS_PER_WORD)) begin
        lane <= lane + lane_t'(FILTERS_PER_WORD);
        element <= element[K_VEC-1] ? FIRST_ELEMENTS : element << FILTERS_PER_WORD;
        if (element[K_VEC-1]) pass <= pass + 1'b1;
      end else begin
        {lane, pass, element} <= {lane_t'(0), pass_t'(0), FIRST_ELEMENTS};
        part <= part == last_part ? '0 : part + 1'b1;
        if (part == last_part) entry <= entry + 1'b1;
      end
    end
    if (start) {entry, part, lane, pass, element} <= {op.destination, part_t'(0), lane_t'(0), pass_t'(0), FIRST_ELEMENTS};
    if (rst) holding <= 0;
  end
endmodule
