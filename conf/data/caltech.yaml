_target_: mvdet.datasets.caltech.read
path: data/caltech
step: 3            # every third training frame: 10 a second
proposals: null    # a folder in the layout of Caltech's result files; null generates them
