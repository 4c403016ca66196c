input: series.fil
search: pulse
min_period: 0.01
max_period: 0.012
max_width: 2ms
device: cpu
