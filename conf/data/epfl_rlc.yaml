_target_: mvdet.datasets.epfl_rlc.read
path: data/epfl_rlc
views: null
labels: null
test_share: 0.2
