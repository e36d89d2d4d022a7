// Counts one kind of event for the job, and for each layer. `commit` books those since the last one to `layer`.
module dla_counter import dla_pkg::*; (
    input logic clk, rst, job_starts,
    input logic job_event, layer_event, commit,
    input layer_t layer,
    input layer_t selected,
    input logic clear,
    output logic [31:0] job_count, layer_count
);
  logic [31:0] unbooked, total;
  logic adding, storing;
  layer_t booked_layer;

  dla_ram #(.BITS(32), .DEPTH(COUNTED_LAYERS)) ram (
      .clk, .write(storing || clear), .write_address(storing ? booked_layer : selected),
      .write_data(storing ? total : '0), .read(1'b1), .read_address(commit ? layer : selected),
      .read_data(layer_count));

  always_ff @(posedge clk) begin
    job_count <= rst || job_starts ? '0 : job_count + 32'(job_event);
    unbooked <= (job_starts || adding ? '0 : unbooked) + 32'(layer_event);
    if (commit) booked_layer <= layer;
    total <= layer_count + unbooked;
    {adding, storing} <= rst ? '0 : {commit, adding};
  end
endmodule
