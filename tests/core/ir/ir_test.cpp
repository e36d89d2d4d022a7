#include "core/ir/ir.hpp"

#include <unistd.h>

#include <fstream>
#include <locale>

#include "core/cache/snapshot.hpp"
#include "tercet/files.hpp"
#include "tercet/plugin/builder.hpp"
#include "tercet/plugin/ops.hpp"
#include "tests/support/run_graph.hpp"
#include "tests/support/tensors.hpp"

namespace tercet::test {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;
using Edits = std::initializer_list<std::pair<std::string_view, std::string_view>>;

/// y = elu(x + w), with the layers in no order.
constexpr std::string_view sample = R"(<?xml version="1.0"?>
<net name="n" version="11">
<layers>
<layer id="9" name="end" type="Result" version="opset1"><input><port id="0"/></input></layer>
<layer id="7" name="act" type="Elu" version="opset1"><data alpha="0.5"/>
  <input><port id="0"/></input><output><port id="1" names="y"/></output></layer>
<layer id="5" name="sum" type="Add" version="opset1"><data auto_broadcast="numpy"/>
  <input><port id="0"/><port id="1"/></input><output><port id="2" names="s\,1,s2"/></output></layer>
<layer id="3" name="w" type="Const" version="opset1"><data element_type="f32" shape="2" offset="0" size="8"/>
  <output><port id="0"/></output></layer>
<layer id="1" name="in" type="Parameter" version="opset1"><data shape="1..8, 2" element_type="f32"/>
  <output><port id="0" names="x"/></output></layer>
</layers>
<edges>
<edge from-layer="7" from-port="1" to-layer="9" to-port="0"/>
<edge from-layer="3" from-port="0" to-layer="5" to-port="1"/>
<edge from-layer="1" from-port="0" to-layer="5" to-port="0"/>
<edge from-layer="5" from-port="2" to-layer="7" to-port="0"/>
</edges>
</net>
)";

std::string contents(const fs::path& path) {
  const Tensor bytes = map_file(path);
  return {reinterpret_cast<const char*>(bytes.bytes().data()), bytes.size()};
}

class Ir : public testing::Test {
 protected:
  void SetUp() override {
    fs::create_directories(folder);
    put_weights(tensor({2}, {1, -100}));
  }
  void TearDown() override { fs::remove_all(folder); }

  void put_weights(const Tensor& weights, std::int64_t offset = 0) const {
    std::ofstream(bin, std::ios::binary)
        .seekp(offset)
        .write(reinterpret_cast<const char*>(weights.bytes().data()), std::ssize(weights.bytes()));
  }

  /// The sample, with each text replaced wherever it stands.
  Model read(Edits edits = {}, const ReadOptions& options = {}) const {
    std::string text(sample);
    for (const auto& [from, to] : edits) {
      EXPECT_NE(text.find(from), std::string::npos) << from;
      for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
        text.replace(at, from.size(), to);
      }
    }
    std::ofstream(xml, std::ios::binary) << text;
    return core.read_model(xml, options);
  }

  testing::AssertionResult is_refused(Edits edits, std::initializer_list<std::string_view> parts) const {
    return fails_with([&] { read(edits); }, parts);
  }

  static testing::AssertionResult is_the_sample(const Model& model) {
    return close(run_model(model, {tensor({1, 2}, {2, 0})})[0], tensor({1, 2}, {3, -0.5}));
  }

  std::int64_t file_count() const { return std::distance(fs::directory_iterator(folder), {}); }

  const Core core;
  const fs::path folder = fs::temp_directory_path() / ("tercet 模型 модель " + std::to_string(getpid()));
  const fs::path xml = folder / "m.v1.xml";
  const fs::path bin = folder / "m.v1.bin";
};

TEST_F(Ir, ReadsLayersInAnyOrder) {
  const Model model = read();
  EXPECT_TRUE(is_the_sample(model));
  EXPECT_EQ(model.inputs()[0].names, Names{"x"});
  EXPECT_EQ(to_string(model.inputs()[0].shape), "[?,2]");
  EXPECT_EQ(model.outputs()[0].names, Names{"y"});
}

TEST_F(Ir, ReadsFilesAsUsersSaveThem) {
  EXPECT_TRUE(is_the_sample(read({{"<?xml", "\xEF\xBB\xBF<?xml"}, {"\n", "\r\n\r\n"}})));
  EXPECT_TRUE(is_the_sample(read({{"Elu", "ELU"}, {"Const", "const"}, {"f32", "F32"}, {"numpy", "NUMPY"}})));
  EXPECT_TRUE(is_the_sample(read({{"opset1", "opset13"}, {"0.5", " 5e-1 "}})));
  fs::rename(bin, folder / "m.v1.BIN");
  EXPECT_TRUE(is_the_sample(read()));
}

TEST_F(Ir, ReadsVersion10ByLayerNamesAndInF32) {
  put_weights(tensor({2}, {1, -100}).converted(f16));
  const Model model = read({{"version=\"11\"", "version=\"10\""},
                            {R"(<data shape="1..8, 2" element_type="f32"/>)", ""},
                            {R"(names="x"/>)", R"(precision="FP16"><dim>1</dim><dim>2</dim></port>)"},
                            {"f32", "f16"}});
  EXPECT_TRUE(is_the_sample(model));
  EXPECT_EQ(model.inputs()[0].names, Names{"in"});
  EXPECT_EQ(model.outputs()[0].names, (Names{"act", "y"}));
}

TEST_F(Ir, NamesOutputs) {
  EXPECT_EQ(read({{" names=\"y\"", ""}}).outputs()[0].names, Names{"act"});
  EXPECT_EQ(read({{"name=\"end\"", R"(name="b/sink_port_0" output_names="a\,1,b")"}}).outputs()[0].names,
            (Names{"b", "a,1"}));
}

TEST_F(Ir, LeavesUnreadWhatChosenOutputsDoNotNeed) {
  const Model model = read({{"Elu", "Mystery"}}, {.outputs = {"s,1", "w"}});
  const std::vector<Tensor> outputs = run_model(model, {tensor({1, 2}, {2, 0})});
  EXPECT_TRUE(close(outputs[0], tensor({1, 2}, {3, -100})));
  EXPECT_TRUE(close(outputs[1], tensor({2}, {1, -100})));
  EXPECT_TRUE(fails_with([&] { read({}, {.outputs = {"z"}}); }, {"no tensor named 'z'"}));
}

TEST_F(Ir, NeedsTheShapeOfAnInputOfUnknownRank) {
  EXPECT_TRUE(is_refused({{"1..8, 2", "..."}}, {"layer 'in'", "rank of input 'x' is unknown"}));
  EXPECT_TRUE(is_the_sample(read({{"1..8, 2", "..."}}, {.inputs = {{"x", {1, 2}}}})));
}

TEST_F(Ir, RefusesBrokenFiles) {
  EXPECT_TRUE(is_refused({{"</net>", ""}}, {"m.v1.xml", "cut short"}));
  EXPECT_TRUE(is_refused({{"net", "svg"}}, {"<svg>"}));
  EXPECT_TRUE(is_refused({{"version=\"11\"", "version=\"7\""}}, {"version 7"}));
  EXPECT_TRUE(is_refused({{"<edges>", "<pre-process><channel/></pre-process><edges>"}}, {"<pre-process>"}));
  EXPECT_TRUE(is_refused({{"Result", "Sink"}}, {"no outputs"}));
  EXPECT_TRUE(is_refused({{"id=\"3\"", "id=\"5\""}}, {"layer 'w'", "id 5"}));
  EXPECT_TRUE(is_refused({{"from-layer=\"3\"", "from-layer=\"4\""}}, {"from-layer 4"}));
  EXPECT_TRUE(is_refused({{"from-port=\"2\"", "from-port=\"1\""}}, {"layer 'sum'", "output port 1"}));
  EXPECT_TRUE(is_refused({{"to-port=\"1\"", "to-port=\"0\""}}, {"layer 'sum'", "two edges"}));
  EXPECT_TRUE(is_refused({{"<edge from-layer=\"3\"", "<note from-layer=\"3\""}}, {"layer 'sum'", "no edge"}));
  EXPECT_TRUE(is_refused({{R"("3" from-port="0")", R"("7" from-port="1")"}}, {"cycle"}));
  EXPECT_TRUE(is_refused({{"Elu", "Parameter"}}, {"layer 'act'", "takes none"}));
  EXPECT_TRUE(is_refused({{"0.5", "0,5"}}, {"layer 'act' (Elu)", "alpha is '0,5'"}));
  EXPECT_TRUE(is_refused({{"1..8, 2", "3"}}, {"m.v1.xml: layer 'sum' (Add): shapes"}));
  EXPECT_TRUE(is_refused({{"size=\"8\"", "size=\"4\""}}, {"layer 'w'", "needs 8"}));
  EXPECT_TRUE(is_refused({{"offset=\"0\"", "offset=\"-8\""}}, {"layer 'w'", "negative"}));
  EXPECT_TRUE(is_refused({{"offset=\"0\"", "offset=\"4\""}}, {"layer 'w'", "m.v1.bin is too short"}));
  fs::remove(bin);
  EXPECT_TRUE(is_refused({}, {"m.v1.bin", "No such file"}));
}

TEST_F(Ir, ListsUnsupportedLayersAndNotTheirReaders) {
  EXPECT_TRUE(is_refused({{"Elu", "Mystery"}, {R"("f32" shape="2")", R"("u4" shape="2")"}},
                         {"(2)", "layer 'act' (Mystery)", "layer 'w' (Const): element type 'u4'"}));
  EXPECT_TRUE(is_refused({{"alpha=", "gamma=\"2\" alpha="}}, {"(1)", "attribute 'gamma'"}));
  EXPECT_TRUE(is_refused({{"numpy", "pdpd"}}, {"(1)", "layer 'sum'", "pdpd"}));
  EXPECT_TRUE(is_refused({{R"("Add" version="opset1")", R"("Add" version="opset99")"}}, {"version 'opset99'"}));
}

TEST_F(Ir, ReadsAnOpThatIsDefinedLate) {
  const auto read_late = [&] { return read({{R"("Add" version="opset1")", R"("LateAdd" version="own")"}}); };
  EXPECT_TRUE(fails_with(read_late, {"'sum' (LateAdd): this op is not supported"}));
  OpDefinition definition = static_cast<const OpDefinition&>(ops::Add);
  definition.name = "LateAdd";
  definition.version = "own";
  static const Op late(std::move(definition));
  EXPECT_TRUE(close(run_model(read_late(), {tensor({1, 2}, {1, 103})})[0], tensor({1, 2}, {2, 3})));
}

TEST_F(Ir, RefusesWhatOnlyCompilingMakes) {
  EXPECT_TRUE(fails_with([&] { read({{R"("Add" version="opset1")", R"("IntegerProduct" version="tercet1")"}}); },
                         {"'sum' (IntegerProduct): this op is not supported"}));
}

TEST_F(Ir, ReadsWeightsPast4GiB) {
  put_weights(tensor({2}, {1, -100}), 5'000'000'001);
  EXPECT_TRUE(is_the_sample(read({{"offset=\"0\"", "offset=\"5000000001\""}})));
}

TEST_F(Ir, SavesOverTheFilesThatItIsMappedFrom) {
  const Model model = read();
  model.save(xml);
  const std::string first = contents(xml) + contents(bin);
  EXPECT_TRUE(is_the_sample(model));
  core.read_model(xml).save(xml);
  EXPECT_EQ(contents(xml) + contents(bin), first);
  EXPECT_TRUE(is_the_sample(core.read_model(xml)));
  EXPECT_EQ(file_count(), 2);
}

TEST_F(Ir, RefusesWeightsThatItWasNotSavedWith) {
  read().save(xml);
  put_weights(tensor({2}, {1, 2}));
  EXPECT_TRUE(fails_with([&] { core.read_model(xml); }, {"m.v1.bin", "digest differs"}));
  put_weights(tensor({3}, {1, -100, 0}));
  EXPECT_TRUE(fails_with([&] { core.read_model(xml); }, {"m.v1.bin", "12 bytes, not 8"}));
}

TEST_F(Ir, AFailedSaveChangesNothing) {
  const Model model = read();
  const std::string before = contents(xml) + contents(bin);
  EXPECT_TRUE(fails_with([&] { model.save(xml, {.progress = [](double) { throw Error("stop"); }}); }, {"stop"}));
  EXPECT_TRUE(fails_with([&] { model.save(bin); }, {"m.v1.bin", "name of its weights"}));
  fs::create_directory(folder / "other.bin");
  EXPECT_TRUE(fails_with([&] { model.save(folder / "other.xml"); }, {"other.bin"}));
  EXPECT_EQ(contents(xml) + contents(bin), before);
  EXPECT_EQ(file_count(), 3);
}

TEST_F(Ir, IgnoresTheLocale) {
  struct DecimalComma : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\1"; }
  };
  read({{"1..8", "1000"}}).save(folder / "plain.xml");
  const std::locale previous = std::locale::global(std::locale(std::locale(), new DecimalComma));
  read({{"1..8", "1000"}}).save(folder / "comma.xml");
  EXPECT_TRUE(is_the_sample(read()));
  std::locale::global(previous);
  EXPECT_EQ(contents(folder / "comma.xml"), contents(folder / "plain.xml"));
}

TEST_F(Ir, KeepsAnyTextAndStoresEqualConstantsOnce) {
  const std::string odd = " <a b=\"&amp;\">\t'\\,\r\n名 ";
  const Names names{"ends in \\", odd, "z"};
  Graph graph;
  const Value x = graph.add_input(names, {f32, {100}});
  const Builder build(graph, {odd});
  const Value sum = build(ops::Add, {x, build.constant(random_tensor({100}, 1))});
  graph.add_output({"z2", "a" + odd}, build(ops::Multiply, {sum, build.constant(random_tensor({100}, 1))}));
  write_ir(graph, xml, {});
  EXPECT_EQ(fs::file_size(bin), 400);

  const Model model = core.read_model(xml);
  EXPECT_EQ(model.inputs()[0].names, names);
  EXPECT_EQ(model.outputs()[0].names, (Names{"z2", "a" + odd}));
  Names layers;
  for (const Node* node : model.graph().nodes()) layers.push_back(node->name());
  EXPECT_EQ(layers, (Names{names[0], odd + "/Const", odd + "/Add", odd + "/Const_2", odd}));
}

TEST_F(Ir, ReadsAndWritesAVeryLongChain) {
  Graph graph;
  Value x = graph.add_input({"x"}, {f32, {1}});
  for (int i = 0; i < 50'000; ++i) x = Builder(graph, {"same"})(ops::Sin, {x});
  graph.add_output({"y"}, x);
  write_ir(graph, xml, {});
  EXPECT_EQ(core.read_model(xml).graph().nodes().size(), 50'001);
}

TEST(Snapshot, AnyStoredByteIsABoolean) {
  Graph graph;
  graph.add_output({"y"}, Builder(graph, {"flag"}).scalar(boolean, 1));
  cache::RecordWriter out;
  cache::write_snapshot(out, graph, [](const Tensor&) { return 0; });
  cache::RecordReader in(cache::bytes_of(out.result()));
  const Graph read = cache::read_snapshot(
      in, [](std::int64_t, ElementType type, Shape shape) { return Tensor::copy_of(type, std::move(shape), "\x10"); });
  EXPECT_EQ(read.outputs()[0].value.known().bytes()[0], std::byte{1});
}

}  // namespace
}  // namespace tercet::test
