# Written by Ozma: 'ozma worker' runs this unit.
unit_format_version: 1
unit: 0
units: 1
job_id: "f314baf7"
input_id: "a5fcbf38"
samples_checksum: "b7ecb68f"
job:
  format_version: 1
  input: [/data/example/a.cs8]
  format: cs8
  sample_rate: 2500000
  center_frequency: 1420000000
  swap_iq: false
  single_file: true
  search: [peaks, drift, pulse]
  fft_size: 256
  window: none
  false_alarms: 0.01
  max_candidates: 100000
  max_drift: 30000000
  resolution: 9765.625
  dm_min: 19
  dm_max: 21
  max_width: 0.0001
  snr_loss: 0.1
  keep_interference: true
