# Narrowband signals that drift, as in SETI. To try it, copy this file to a folder of your own, and there run:
#
#   ozma simulate -o scan.cs8 --sample-rate 32768 --duration 30s --tone 3kHz:12:-1.5 --tone -5kHz:12
#   ozma run drift.yaml
#
# It finds a signal that starts at 1420.003 MHz and falls by 1.5 Hz/s. The steady one at 1419.995 MHz is too slow.
# Every option of 'ozma search' is a key here. Take the # off a key to use it.

input: scan.cs8                 # or scan.0000.raw, which stands for the scan's other files too; or scan.h5
output: scan.out

# Leave these two out for GUPPI RAW and filterbanks, whose headers say them.
sample_rate: 32768
center_frequency: 1420 MHz

search: [drift]
max_drift: 4 Hz/s               # of either sign
min_drift: 0.05 Hz/s            # what does not drift is most likely on the Earth
resolution: 2 Hz
#min_snr: 10
#channels: 0-7                  # a few coarse channels, for a first look
#memory: 8GB                    # lets a long recording be searched in one piece
#device: all                    # every GPU
