/* Passes and returns doubles, long doubles and structs in SSE, x87 and integer registers and on the stack.
   Answer: the checksums do not change; each of the five functions is entered 2000 times. */
#include <stdio.h>

#include "burn.h"

typedef struct {
    double x, y;
} Point;
typedef struct {
    long quot, rem;
} Split;
typedef struct {
    long cell[5];
} Row;

__attribute__((noipa)) double blend(double a, double b, double c, double d, double e, double f, double g, double h,
                                    double i)
{
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i;
}

__attribute__((noipa)) long double ratio(long double a, long double b)
{
    return a / (b + 3);
}
__attribute__((noipa)) Point rotate(Point p)
{
    return (Point){0.6 * p.x - 0.8 * p.y, 0.8 * p.x + 0.6 * p.y};
}
__attribute__((noipa)) Split split(long a, long b)
{
    return (Split){a / b, a % b};
}

__attribute__((noipa)) Row shift(Row r, long in)
{
    return (Row){{in, r.cell[0], r.cell[1], r.cell[2], r.cell[3] ^ r.cell[4]}};
}

int main(void)
{
    Point p = {1, 2};
    Row row = {{0}};
    double sum = 0;
    long double fine = 0;
    for (int i = 0; i < 2000; i++) {
        Split s = split((long)(burn(i, 100000) >> 1), 1009);
        p = rotate(p);
        row = shift(row, s.quot + s.rem);
        sum += blend(p.x, p.y, i, 0.5, (double)s.rem, 1.5, -i, 2.5, p.x * p.y);
        fine += ratio(sum, i);
    }
    printf("%a %La %lx\n", sum, fine, row.cell[4]);
    return 0;
}
