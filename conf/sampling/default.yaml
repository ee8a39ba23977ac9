positive_ratio: 0.33       # r, the share of positives in each batch
hard_negatives: both       # none, shifted, mixed or both; they fill a batch beyond as many easy ones as positives
negatives_per_frame: 48    # free cells or boxes drawn from each labelled frame
input_dropout: false
dropout_extent: [0.25, 0.5]   # the share of the box's side that a mask covers
jitter: false              # flips, colour changes and small shifts
