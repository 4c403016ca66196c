# Written by Ozma: 'ozma worker' runs this unit.
unit_format_version: 1
unit: 0
units: 1
job_id: "020e6841"
input_id: "fa3dcfcf"
samples_checksum: "73ee4fb8"
job:
  format_version: 1
  input: [/data/example/b.fil]
  format: fil
  sample_rate: 1000
  center_frequency: 1469000000
  start_time: 2023-02-25T00:00:00.000000000Z
  swap_iq: false
  single_file: true
  search: [peaks, drift, pulse]
  window: none
  false_alarms: 0.01
  max_candidates: 100000
  max_drift: 1000000
  dm_min: 0
  dm_max: 400
  snr_loss: 0.1
  keep_interference: false
