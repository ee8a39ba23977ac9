_target_: mvdet.datasets.mot.read
path: data/mot
proposals: null    # a MOT or COCO file; null generates them
