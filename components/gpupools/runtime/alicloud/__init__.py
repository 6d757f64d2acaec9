"""Components on pulumi-alicloud."""
