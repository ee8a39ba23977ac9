_target_: mvdet.datasets.epfl_rlc.read
path: data/epfl_rlc
views: null        # a subset, such as [0,2]
labels: null       # a CSV of whole frames; default: labels.csv in the folder, if present
test_share: 0.2    # the last share of the examples, by time
