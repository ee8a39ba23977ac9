out: null          # the folder for results; default: a new one in outputs/
overwrite: false   # replace this command's earlier results in `out`
