"""How Yosys maps a design to each family of FPGAs, and what its cells cost."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Family:
    command: str
    # The labels in the command's script of the step after the cell library, and of the step that maps RAMs.
    first_step: str
    ram_step: str
    delay_goal_ps: int
    # For each resource, how much of it a cell of each type takes.
    costs: Mapping[str, Mapping[str, float]]

    def steps(self, top: str | None) -> list[str]:
        """Synthesises the design under `top`, or else every module by itself, with the library already read.

        They trade speed that is not needed for area: a delay goal, no wide LUTs, and sums of several terms on carry
        chains.
        """
        start = f"-top {top} -run " if top else f"-run {self.first_step}"
        return [
            f"scratchpad -set abc9.D {self.delay_goal_ps}",
            f"{self.command} {start}:{self.ram_step}",
            "maccmap -unmap",
            f"{self.command} -run {self.ram_step}:{'' if top else 'check'}",
        ]

    def resources(self, cells: Mapping[str, int]) -> dict[str, float]:
        return {
            resource: sum(cost * cells.get(cell, 0) for cell, cost in costs.items())
            for resource, costs in self.costs.items()
        }


ECP5 = Family(
    command="synth_ecp5 -nowidelut",
    first_step="coarse",
    ram_step="map_ram",
    delay_goal_ps=12000,
    costs={
        "luts": {"LUT4": 1, "CCU2C": 2, "TRELLIS_DPR16X4": 6},
        "dsp_blocks": {"MULT18X18D": 1},
        "block_rams": {"DP16KD": 1},
    },
)

ULTRASCALE_PLUS = Family(
    command="synth_xilinx -family xcup -flatten -nowidelut -nosrl -noiopad -noclkbuf",
    first_step="prepare",
    ram_step="map_memory",
    delay_goal_ps=3300,
    costs={
        "luts": {f"LUT{inputs}": 1 for inputs in range(1, 7)}
        | {"INV": 1, "RAM64X1D": 2, "RAM128X1D": 4, "RAM32M": 4, "RAM64M": 4}
        | dict.fromkeys(["RAM256X1D", "RAM32M16", "RAM64M8", "RAM32X16DR8", "RAM64X8SW"], 8),
        "dsp_blocks": {"DSP48E2": 1},
        "block_rams": {"RAMB36E2": 1, "RAMB18E2": 0.5},
    },
)

FAMILIES = {"ecp5": ECP5, "ultrascale_plus": ULTRASCALE_PLUS}
