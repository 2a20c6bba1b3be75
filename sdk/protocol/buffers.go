package protocol

import (
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/mem"
)

// gRPC's own sizes of buffer go from 32 KiB to 1 MiB, so 500 messages of 33 KiB
// would be all of a plugin's memory. The codec's pool can be set only here.
func init() {
	pool, _ := mem.NewBinaryTieredBufferPool(8, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20) // It fails only for a size that no int holds.
	experimental.SetDefaultBufferPool(pool)
}
