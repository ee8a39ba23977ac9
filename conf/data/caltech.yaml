_target_: mvdet.datasets.caltech.read
path: data/caltech
step: 3
proposals: null
