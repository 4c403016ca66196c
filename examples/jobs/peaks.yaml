# Steady lines and short spikes in an SDR's recording. To try it, copy this file to a folder of your own, and there run:
#
#   ozma simulate -o sky.cu8 --sample-rate 2.4MHz --tone 405.752kHz:5 --tone -700kHz:50 --burst 150kHz:100:0.3s
#   ozma run peaks.yaml
#
# It finds a line at 1420.405752 MHz and a spike at 1420.15 MHz. The tone at 1419.3 MHz is masked.
# Every option of 'ozma search' is a key here. Take the # off a key to use it.

input: sky.cu8                  # paths start from this file's folder
output: sky.out

# A headerless file says neither of these. Leave them out for one that does: 'ozma info FILE' shows that.
sample_rate: 2.4 MHz
center_frequency: 1420 MHz
#start_time: 2024-11-17T02:05:19Z
#swap_iq: true                  # if the spectrum comes out mirrored

search: [peaks]
fft_size: 32K                   # bins are sample_rate / fft_size wide, here 73 Hz
false_alarms: 0.01              # pure noise gives a candidate in one job of a hundred
mask:                           # known interference
  - 1419.29MHz:1419.31MHz
#window: hann                   # to see weak signals beside strong ones
#time_range: 10s:2min
