name: cars
profile: cars
flags:
  send_anonymous_usage_stats: false
