#!/usr/bin/env bash
# Every method on imagenet-500, and fusion on other models and data: ranking.sh WORKSPACE
set -euo pipefail
data=${XAIWSOL_DATA:?name the folder of real data}
export XAIWSOL_WORKSPACE=$1

imagenet() { xaiwsol attribute "$data/imagenet-500" --annotations "$data/imagenet-500/metadata" "$@" > /dev/null; }
compare() { xaiwsol report "$@" --format markdown; }
pair=(--method gradcam,fusion --layer 4)

imagenet --name base
imagenet --name more --method fusion
imagenet --name more --method gradcam-relu,gradcam++,xgradcam,hirescam,layercam,eigencam
imagenet --name more --method refinecam,finer-cam,gradient
imagenet --name more --method input-x-gradient,deconvolution,gradient-shap,lrp
compare base more --metric v2 --baseline base/gradcam/4

imagenet --name slow --limit 20 --layer 4 \
  --method integrated-gradients,smoothgrad,occlusion,scorecam,fusion,gradcam
compare slow --metric v2 --baseline slow/gradcam/4

imagenet --name few --limit 10 "${pair[@]}" --check 10
compare few --metric v2 --baseline few/gradcam/4

imagenet --name resnet18 --model resnet18.tv_in1k "${pair[@]}"
imagenet --name vgg16 --model vgg16.tv_in1k --limit 100 "${pair[@]}"
xaiwsol attribute "$data/caltech-15/101_ObjectCategories" --annotations "$data/caltech-15/Annotations" \
  --name caltech "${pair[@]}" > /dev/null
for name in resnet18 vgg16 caltech; do compare $name --metric v2 --baseline $name/gradcam/4; done
xaiwsol attribute "$data/ecssd-40/images" --annotations "$data/ecssd-40/masks" --name ecssd "${pair[@]}" > /dev/null
compare ecssd --baseline ecssd/gradcam/4

transformer() {
  imagenet "$@" --method fusion,rollout,chefer,legrad,libragrad,gradient
  imagenet "$@" --method gradcam,gradcam++,layercam,refinecam,finer-cam --layer 2,3,4
  compare "$2" --metric v2 --baseline "$2/legrad"
}
transformer --name deit --model deit_small_patch16_224.fb_in1k
transformer --name vit-s --model vit_small_patch16_224.augreg_in21k_ft_in1k
transformer --name vit-ti --model vit_tiny_patch16_224.augreg_in21k_ft_in1k
transformer --name vit-b --model hf:google/vit-base-patch16-224 --limit 100
