// The feature maps on chip, in banks that each serve one read and one write a cycle. The lowest port wins a bank.
module dla_stream_buffer import dla_pkg::*; #(
    parameter int READERS = 1
) (
    input logic clk,
    input logic [READERS-1:0] read,
    input buffer_address_t read_address[READERS],
    output logic [READERS-1:0] read_granted,
    // Arrives three cycles after the grant, and stays until the port's next word.
    output stored_word_t read_word[READERS],
    input logic [1:0] write,
    input buffer_address_t write_address[2],
    input stored_word_t write_word[2],
    output logic second_write_blocked
);
  localparam int BANK_BITS = $clog2(BUFFER_BANKS);
  localparam int ROWS = BUFFER_WORDS / BUFFER_BANKS;
  localparam int ROW_BITS = $clog2(ROWS);
  typedef logic [BANK_BITS-1:0] bank_t;

  stored_word_t bank_word[BUFFER_BANKS];

  always_comb begin
    read_granted = read;
    for (int port = 1; port < READERS; port++) begin
      for (int other = 0; other < port; other++) begin
        if (read[other] && bank_t'(read_address[other]) == bank_t'(read_address[port])) read_granted[port] = 0;
      end
    end
  end

  assign second_write_blocked = write[0] && bank_t'(write_address[0]) == bank_t'(write_address[1]);

  for (genvar b = 0; b < BUFFER_BANKS; b++) begin : bank
    logic wanted, reading, first_writes, second_writes;
    logic [ROW_BITS-1:0] wanted_row, row;

    always_comb begin
      {wanted, wanted_row} = '0;
      for (int port = READERS - 1; port >= 0; port--) begin
        if (read[port] && bank_t'(read_address[port]) == bank_t'(b)) begin
          {wanted, wanted_row} = {1'b1, read_address[port][BANK_BITS+:ROW_BITS]};
        end
      end
    end
    always_ff @(posedge clk) {reading, row} <= {wanted, wanted_row};

    assign first_writes = write[0] && bank_t'(write_address[0]) == bank_t'(b);
    assign second_writes = write[1] && bank_t'(write_address[1]) == bank_t'(b);

    dla_ram #(.BITS($bits(stored_word_t)), .DEPTH(ROWS)) ram (
        .clk,
        .write(first_writes || second_writes),
        .write_address(write_address[!first_writes][BANK_BITS+:ROW_BITS]),
        .write_data(write_word[!first_writes]),
        .read(reading), .read_address(row), .read_data(bank_word[b]));
  end

  for (genvar p = 0; p < READERS; p++) begin : reader
    logic arrives;
    bank_t source;
    dla_delay #(.BITS(1 + BANK_BITS), .CYCLES(2)) route (
        .clk, .rst(1'b0), .early({read_granted[p], bank_t'(read_address[p])}), .late({arrives, source}));
    always_ff @(posedge clk) if (arrives) read_word[p] <= bank_word[source];
  end
endmodule
