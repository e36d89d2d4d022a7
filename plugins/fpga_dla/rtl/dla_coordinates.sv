// The y and x that decide padding, moved on by each tag.
module dla_coordinates import dla_pkg::*; (
    input logic clk, start, advance,
    input tag_t tag,
    input logic [15:0] y_start, y_step, x_start, x_step,
    output logic [15:0] y, x
);
  always_ff @(posedge clk) begin
    if (start || (advance && tag >= IMAGE_END)) y <= y_start;
    else if (advance && tag == ROW_END) y <= y + y_step;
    if (start || (advance && tag >= ROW_END)) x <= x_start;
    else if (advance) x <= x + x_step;
  end
endmodule
