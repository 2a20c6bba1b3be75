package invoke

import "github.com/go-json-experiment/json"

// AppendJSON appends {"execution":…,"result":…}, which both transports send.
// The result goes out as the plugin wrote it, and is left out if there is none.
func (r *Reply) AppendJSON(dst []byte) []byte {
	execution, _ := json.Marshal(&r.Execution) // It holds only checked names and numbers.
	dst = append(append(dst, `{"execution":`...), execution...)
	if len(r.Result) > 0 {
		dst = append(append(dst, `,"result":`...), r.Result...)
	}
	return append(dst, '}')
}
