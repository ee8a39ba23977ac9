max_gap: 1.5      # seconds for which an unseen person keeps their identity
max_speed: 3      # metres a second
appearance: 3     # the weight of looks against motion; 0 uses motion alone
