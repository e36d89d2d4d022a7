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

  logic holding, delivers;
  tag_t tag;
  // Where the word goes in a cache: the line or entry, its slot or part, and for filters the output lane.
  buffer_address_t entry;
  logic [2:0] part, last_part;
  logic [$clog2(C_VEC)-1:0] lane;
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
    filter_write = '{elements: '0, column: part, address: filter_address_t'(line_t'(entry) * PASSES + 32'(pass))};
    bias_write = '{parts: '0, entry: bias_entry_t'(entry)};
    table_write = '{slopes: 0, bases: 0, entry: TABLE_INDEX_BITS'(entry)};
    last_part = 3'(TILE_SLOTS - 1);
    case (op.target)
      TARGET_FILTERS: filter_write.elements = holding ? element : '0;
      TARGET_DEPTHWISE_FILTERS: filter_write.elements = {K_VEC{holding}};
      TARGET_BIASES: {bias_write.parts, last_part} = {BIAS_WORDS'(holding) << part, 3'(BIAS_WORDS - 1)};
      TARGET_TABLE: {table_write.slopes, table_write.bases, last_part} = {2'(holding) << part, 3'd1};
      default: ;
    endcase
  end

  always_ff @(posedge clk) begin
    if (ready) holding <= arrives;
    if (arrives) word <= arriving_word;
    if (holding) begin
      if (op.target == TARGET_FILTERS && lane != '1) begin
        lane <= lane + 1'b1;
        element <= element[K_VEC-1] ? K_VEC'(1) : element << 1;
        if (element[K_VEC-1]) pass <= pass + 1'b1;
      end else begin
        {lane, pass, element} <= {$bits(lane)'(0), pass_t'(0), K_VEC'(1)};
        part <= part == last_part ? '0 : part + 1'b1;
        if (part == last_part) entry <= entry + 1'b1;
      end
    end
    if (start) {entry, part, lane, pass, element} <= {op.destination, 3'd0, $bits(lane)'(0), pass_t'(0), K_VEC'(1)};
    if (rst) holding <= 0;
  end
endmodule
