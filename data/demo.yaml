# 0.84 s of simulated one-bit noise at the hydrogen line, with three signals in it:
#   a steady tone at 1420.405752 MHz
#   a burst of 13 ms at 1420.8 MHz, 0.5 s in
#   a steady tone at 1419.4 MHz, too weak to see in one spectrum
#
# Made by:
#   ozma simulate -o demo.cs1 --slope 3 --tone 405.752kHz:60 --burst 800kHz:400:498.1ms --tone -600kHz:2.5
input: demo.cs1
output: ../build/demo.out
sample_rate: 2.5 MHz
center_frequency: 1420 MHz
search: [peaks]
