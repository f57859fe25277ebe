"""What gRPC clients and servers share."""
