"""What we know about particular exporters, such as the blank readings of DCGM."""
