# Single dispersed pulses, such as fast radio bursts. To try it, copy this file to a folder of your own, and there run:
#
#   ozma simulate -o burst.cs8 --sample-rate 1MHz --duration 0.5s --center-frequency 600MHz --pulse 300:20:0.2s:500us
#   ozma run burst.yaml
#
# It finds one pulse, 0.2 s in, at DM 300.
# Every option of 'ozma search' is a key here. Take the # off a key to use it.

input: burst.cs8                # voltages, or spectra such as burst.fil
output: burst.out

# Leave these two out for a file whose header says them. The sky frequency decides how a pulse is swept.
sample_rate: 1 MHz
center_frequency: 600 MHz

search: [pulse]
dm_max: 500                     # in pc/cm^3
min_width: 250 us               # the time goes with the range of DMs over this width
#dm_min: -500                   # nothing in the sky has a negative DM, so this measures interference
#max_width: 20 ms
#keep_interference: true        # mask nothing
