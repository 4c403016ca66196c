# Written by Ozma: 'ozma worker' runs this unit.
unit_format_version: 1
unit: 0
units: 1
job_id: "04891151"
input_id: "e0d5943f"
samples_checksum: "f4da9f45"
job:
  format_version: 1
  input: [/data/example/c.sah]
  format: setiathome
  sample_rate: 1024
  center_frequency: 1420000000
  start_time: 2023-02-25T00:00:00.000000000Z
  swap_iq: false
  single_file: true
  search: [multibeam]
  fft_size: 64
  window: none
  false_alarms: 0.01
  max_candidates: 100000
  keep_interference: false
