// Many levels of inlining, in functions with and without linkage names.
#include <algorithm>
#include <cstdio>
#include <map>
#include <vector>

namespace shapes
{
namespace
{
struct table {
    std::vector<long> cells; // NOLINT(misc-non-private-member-variables-in-classes)
    __attribute__((always_inline)) long sum(unsigned step) const
    {
        long total = 0;
        for (size_t i = 0; i < cells.size(); i += step)
            total += cells[i];
        return total;
    }
};
} // namespace

template <typename T> __attribute__((noinline)) T survey(T count, const char *label)
{
    table grid;
    std::map<T, T> seen;
    for (T i = 0; i < count; i++)
        grid.cells.push_back(seen[i * 7 % 13]++ + label[0]);
    std::sort(grid.cells.begin(), grid.cells.end(), [](long a, long b) { return a > b; });
    return static_cast<T>(grid.sum(count));
}
} // namespace shapes

int main(int count, char **words)
{
    std::printf("%d\n", shapes::survey(count, words[0]));
}
