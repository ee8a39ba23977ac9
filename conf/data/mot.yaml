_target_: mvdet.datasets.mot.read
path: data/mot
proposals: null
