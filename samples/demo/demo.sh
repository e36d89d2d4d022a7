#!/usr/bin/env bash
# Converts the bundled model, classifies the bundled pictures on each device, and compares the devices.
set -euo pipefail
build=$(realpath -- "${1:?usage: demo.sh BUILD_DIR}")
tercet=$build/bin/tercet
model=$build/demo/fashion_alexnet.xml
cd "$(dirname "${BASH_SOURCE[0]}")"

step() { printf '\n== %s\n' "$1"; }

step "Convert the ONNX model to IR"
mkdir -p "$build/demo"
"$tercet" convert fashion_alexnet.onnx -o "$model"

step "List the devices"
devices=$("$tercet" devices)
echo "$devices"

compared=()
while read -r device precisions description; do
  # The RTL needs Verilator, and minutes to build. One emulator is enough. Most images leave the softmax to the CPU.
  [[ $precisions == unusable || $device == FPGA.rtl || $description == *"a separate emulator"* ]] && continue
  [[ $device == FPGA* ]] && device=HETERO:$device,CPU
  step "Classify the pictures on $device"
  "$tercet" run "$model" -d "$device" -i pictures --labels labels.txt --top 1
  compared+=(-d "$device")
done < <(tail -n +2 <<<"$devices")

step "Time each device for half a second"
"$build/bin/benchmark_app" -m "$model" "${compared[@]}" -i pictures/bag.png -hint latency -t 0.5 |
  sed -n '/side by side/,$s/^\[ INFO \] //p'
