package expr

import (
	"fmt"
	"strconv"
	"strings"
)

const maxQuantityDigits = 1000

// CheckQuantity refuses a quantity that is too long to work with: to round or compare 1e-999999999, Kubernetes'
// library writes out all of its digits. It lets other malformed text pass.
func CheckQuantity(quantity string) error {
	suffix := strings.TrimLeft(quantity, "+-.0123456789")
	var exponent int64
	if strings.HasPrefix(suffix, "e") || strings.HasPrefix(suffix, "E") {
		exponent, _ = strconv.ParseInt(suffix[1:], 10, 64) // 0 for the units E and Ei
	}
	if len(quantity)-len(suffix) > maxQuantityDigits || exponent > maxQuantityDigits || exponent < -maxQuantityDigits {
		return fmt.Errorf("a quantity passed the limit of %d for its digits or its exponent", maxQuantityDigits)
	}
	return nil
}
