# A pulsar whose pulses are too faint to see singly. To try it, copy this file to a folder of your own, and there run:
#
#   ozma simulate -o psr.cs8 --sample-rate 250kHz --duration 3s --center-frequency 150MHz --pulse 27:2:20ms:1ms:89.3ms
#   ozma run pulsar.yaml
#
# It finds one periodic signal, of 89.3 ms at DM 27.
# Every option of 'ozma search' is a key here. Take the # off a key to use it.

input: psr.cs8                  # or psr.dada, or a list of an observation's files in order
output: psr.out

# Leave these two out for a file whose header says them.
sample_rate: 250 kHz
center_frequency: 150 MHz

search: [pulse]
dm_min: 20                      # for a known pulsar, give its DM as both
dm_max: 35
min_width: 500 us
min_period: 50 ms               # a range of periods turns folding on
max_period: 200 ms
#fold_bins: 1024                # for narrower pulses; far slower
#resume: true                   # go on from the checkpoint if a run was stopped
