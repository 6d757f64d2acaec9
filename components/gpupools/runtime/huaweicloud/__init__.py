"""Components on pulumi-huaweicloud."""
