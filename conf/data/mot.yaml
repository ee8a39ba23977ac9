_target_: mvdet.datasets.mot.read
path: data/mot
proposals: null
test_share: 0.2
