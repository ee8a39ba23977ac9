rule: paper       # foot points within R1 of each other, averaged
radius: 3         # R1, in metres
threshold: 0
