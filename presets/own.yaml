# Your own images, as in --config images=PATH: compares the recipes, and delivers the best.
name: auto   # the folder's
scale: own
run: [own]
