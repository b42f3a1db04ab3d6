#!/usr/bin/env bash
# NBDT against its control on the 12 animals of caltech-15: nbdt_experiment.sh FOLDER [EPOCHS]
# Every second photo of each class is held out. Run it again to resume.
set -euo pipefail
caltech=$(realpath "${XAIWSOL_DATA:?name the folder of real data}/caltech-15")
here=$(dirname "$(realpath "$0")")
epochs=${2:-3}
mkdir -p "$1" && cd "$1"
export XAIWSOL_WORKSPACE=workspace

for folder in "$caltech"/Annotations/*; do
  class=$(basename "$folder")
  mkdir -p {train,val,boxes}/"$class"
  ln -sf "$caltech/101_ObjectCategories/$class"/*[13579].jpg "train/$class"
  ln -sf "$caltech/101_ObjectCategories/$class"/*[02468].jpg "val/$class"
  ln -sf "$folder"/*[02468].mat "boxes/$class"
done

train() { # NAME EPOCHS OPTIONS...
  xaiwsol finetune train --val val --model resnet18.tv_in1k -o "$1" \
    --epochs "$2" "${@:3}" --format json > "$1.json"
  xaiwsol attribute val --annotations boxes --model "$1/epoch-$2" --name "$1" \
    --method gradcam --layer 4 > /dev/null
}

train head 0 --tree-weight 0
for seed in 0 1 2; do
  train "control-$seed" "$epochs" --seed "$seed" --tree-weight 0
  train "nbdt-$seed" "$epochs" --seed "$seed"
done
xaiwsol score --metric v2.1 --format json | python "$here/nbdt_summary.py"
